# The same model with VGG-16 and BERT frozen.
recipe: blank
architecture: joint-embedding
image_backbone: timm/vgg16.tv_in1k
text_backbone: google-bert/bert-base-uncased
hidden_size: 512
dropout: 0.3
learning_rate: 1.0e-3
backbone_learning_rate: 5.0e-5
weight_decay: 0.05
warmup_steps: 0.1
per_device_train_batch_size: 128
num_train_epochs: 16
answer_text: true
