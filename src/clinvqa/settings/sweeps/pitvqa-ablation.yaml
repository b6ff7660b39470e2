# PitVQA-Net's Table 3. For the published size, add --recipe pitvqa-paper.
flags:
  recipe: pitvqa-compact
variants:
  CLIP-GPT: {image_backbone: &clip openai/clip-vit-base-patch32, text_backbone: *clip}
  CLIP-BioGPT: {image_backbone: *clip, text_backbone: *clip, language_backbone: microsoft/biogpt}
  BLIP-BERT: {language_backbone: google-bert/bert-base-uncased}
  No pretrained weights: {pretrained: false, train_image_layers: -1, train_text_layers: -1, train_language_layers: -1}
  No excitation block: {excitation: false}
  PitVQA-Net: {}
