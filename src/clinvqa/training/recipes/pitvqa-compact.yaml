# PitVQA-Net on frozen BLIP, whose grounded embeddings are cached, and the first layer of GPT-2.
recipe: blank
architecture: pitvqa-net
image_backbone: Salesforce/blip-vqa-base
text_backbone: Salesforce/blip-vqa-base
language_backbone: openai-community/gpt2
num_language_layers: 1
balance_answers: 0.5
learning_rate: 1.0e-3
backbone_learning_rate: 2.0e-4
weight_decay: 0.05
warmup_steps: 0.1
per_device_train_batch_size: 64
num_train_epochs: 4
metric_for_best_model: balanced_accuracy
