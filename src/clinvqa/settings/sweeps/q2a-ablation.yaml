# Q2ATransformer's Table 2 and Figure 3. For the published size, add --recipe q2a-paper --dropout 0.3.
flags:
  recipe: q2a-compact
  image_size: 224
  dropout: 0.1
  product_size: none  # it would do the fusion's work
variants:
  BAN: {fusion: ban, head: linear}
  BAN + decoder: {fusion: ban}
  SAN: {fusion: san, head: linear}
  SAN + decoder: {fusion: san}
  CMAN: {head: linear}
  CMAN + decoder: {}
  Answer size 64: {answer_size: 64}
  Answer size 512: {answer_size: 512}
  Answer size 2048: {answer_size: 2048}
