# Questions for `clinvqa generate`. Each {name} is a column of the annotations, or one of:
#   {count}     the number of instruments on the frame
#   {position}  where an instrument is, from its box (x, y, width, height), unless there is a column of that name
# A template whose columns the annotations lack is left out.
# A template with `fact` can be asked in any wording. Give it only where a frame never has two answers.

# Cells that stand for "nothing", like an empty one.
none: [null_verb, null_target, null_instrument]

questions:
  - category: phase
    question: What is the surgical phase of the image?
    answer: "{phase}"
    fact: phase
  - category: step
    question: What is the surgical step of the image?
    answer: "{step}"
    fact: step
  - category: instrument
    question: Which instrument is used in the image?
    answer: "{instrument}"
  - category: instrument
    question: Which instrument is at the {position} of the image?
    answer: "{instrument}"
  - category: quantity
    question: How many instruments are in the image?
    answer: "{count}"
  - category: position
    question: Where is the {instrument} in the image?
    answer: "{position}"
  - category: operation note
    question: What is the operation note of the image?
    answer: "{operation_note}"
  - category: operation note
    question: What is the {instrument} doing?
    answer: "{action}"
    if_none: nothing
  - category: operation note
    question: What is the {instrument} acting on?
    answer: "{target}"
    if_none: nothing
