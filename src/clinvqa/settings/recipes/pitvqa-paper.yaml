# PitVQA-Net as published. A GPU is advisable.
recipe: blank
architecture: pitvqa-net
image_backbone: Salesforce/blip-vqa-base
text_backbone: Salesforce/blip-vqa-base
language_backbone: openai-community/gpt2
train_image_layers: -1
train_text_layers: -1
learning_rate: 1.0e-5
lr_scheduler_type: constant
max_grad_norm: 0
per_device_train_batch_size: 32
num_train_epochs: 20
metric_for_best_model: balanced_accuracy
