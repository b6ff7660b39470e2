# What all recipes share: validate after each epoch, and keep the best one.
eval_strategy: epoch
save_strategy: epoch
logging_strategy: epoch
save_total_limit: 1
load_best_model_at_end: true
metric_for_best_model: accuracy
per_device_eval_batch_size: 64
