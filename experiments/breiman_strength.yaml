# Breiman 2001, on sonar: strength levels off while correlation keeps rising.
defaults:
  - override /study: strength
  - override /data: sonar
study:
  folds: 20
model:
  n_estimators: 200
sweep:
  model.max_features: 1,2,4,6,10,20,35,50

figure:
  x: features_per_node
  y: {strength: strength, correlation of margins: correlation, out-of-bag error rate: oob_error}
published:
  scikit-learn 1.10:
    strength: {6: 0.39}
