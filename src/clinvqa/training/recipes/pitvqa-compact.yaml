# PitVQA-Net on frozen BLIP, whose grounded embeddings are cached, and the first layer of GPT-2.
recipe: blank
architecture: pitvqa-net
image_backbone: Salesforce/blip-vqa-base
text_backbone: Salesforce/blip-vqa-base
language_backbone: openai-community/gpt2
num_language_layers: 1
add_image: true
balance_answers: 1
learning_rate: 1.0e-3
backbone_learning_rate: 2.0e-4
weight_decay: 0.05
warmup_steps: 0.1
per_device_train_batch_size: 64
num_train_epochs: 3
# Validation takes whole videos, of which there are often few.
refit: true
load_best_model_at_end: false
