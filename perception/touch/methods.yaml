# The paper's three networks need PyTorch and a whole capture, so they are methods of `touch train` only.
# Here `paper` is its hand-made features under the logistic regression of its Table 5.
paper:
  pathways:
    touch_geometric: {use: touch.moments}
  units:
    touch_regression: {use: touch.logistic, feature: touch_moments}

adaptive:
  pathways:
    touch_watch: {use: touch.summary}
  units:
    touch_discriminants: {use: touch.discriminants, feature: touch_summary, options: {share: 0.34}}
    touch_logistic: {use: touch.logistic, feature: touch_summary, options: {share: 0.33}}
    touch_forest: {use: touch.forest, feature: touch_summary, options: {share: 0.33}}
