# A stronger image encoder, a wider product and a tuned question encoder, trained anew with the validation split.
recipe: q2a-compact
image_backbone: google/siglip-base-patch16-224
num_inner_layers: 4
train_text_layers: 2
fusion: san
num_fusion_layers: 1
head: linear
product_size: 1024
product_shortcut: true
product_dropout: 0.3
backbone_learning_rate: 2.0e-4
per_device_train_batch_size: 128
num_train_epochs: 12
question_budget: 75000
load_best_model_at_end: false
refit: true
