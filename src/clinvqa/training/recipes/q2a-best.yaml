# q2a-compact on a stronger image encoder, trained anew on the training and validation splits together.
recipe: q2a-compact
image_backbone: google/siglip-base-patch16-224
load_best_model_at_end: false
refit: true
