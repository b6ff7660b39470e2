# Q2ATransformer as published, whose sizes are the config's defaults. A GPU is advisable.
recipe: blank
architecture: q2atransformer
image_backbone: microsoft/swin-base-patch4-window7-224
text_backbone: google-bert/bert-base-uncased
train_image_layers: -1
train_text_layers: -1
radam: true
learning_rate: 1.0e-5
lr_scheduler_type: constant
max_grad_norm: 0
per_device_train_batch_size: 4
per_device_eval_batch_size: 8
num_train_epochs: 50
