# The joint-embedding study's Table II. For its protocol, add --recipe joint-paper --random_splits 5.
flags:
  recipe: joint-compact
variants:
  VGG-16 + LSTM: {question_encoder: lstm}
  ResNet-50 + LSTM: {question_encoder: lstm, image_backbone: microsoft/resnet-50}
  ResNet-152 + LSTM: {question_encoder: lstm, image_backbone: microsoft/resnet-152}
  VGG-16 + BERT: {}
  VGG-16 + BERT + SAN: {fusion: san}
  VGG-16 + BioBERT: {text_backbone: dmis-lab/biobert-v1.1}
  # First: clinvqa pretrain IMAGES --image_backbone timm/vgg16.tv_in1k --output_dir out/backbones/vgg16
  Pretrained VGG-16 + BERT: {image_backbone: out/backbones/vgg16}
