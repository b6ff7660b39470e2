# PitVQA-Net on frozen BLIP, whose grounded embeddings are cached, and GPT-2's frozen first layer.
recipe: blank
architecture: pitvqa-net
image_backbone: Salesforce/blip-vqa-base
text_backbone: Salesforce/blip-vqa-base
language_backbone: openai-community/gpt2
num_language_layers: 1
train_language_layers: 0
image_shortcut: true
balance_answers: 1
learning_rate: 1.0e-3
backbone_learning_rate: 5.0e-5
weight_decay: 0.05
warmup_steps: 0.1
per_device_train_batch_size: 64
num_train_epochs: 4
# Validation takes whole videos, of which there are often few.
refit: true
load_best_model_at_end: false
