# The joint-embedding study's best model: VGG-16, BERT and concatenation. A GPU is advisable.
recipe: blank
architecture: joint-embedding
image_backbone: timm/vgg16.tv_in1k
text_backbone: google-bert/bert-base-uncased
train_image_layers: -1
train_text_layers: -1
augment: true
learning_rate: 1.0e-4
lr_scheduler_type: constant
max_grad_norm: 0
per_device_train_batch_size: 64
num_train_epochs: 50
