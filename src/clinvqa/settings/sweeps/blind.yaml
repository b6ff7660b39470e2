# How much does the image help? The same model, trained with and without it.
variants:
  With images: {}
  Without images: {use_image: false}
