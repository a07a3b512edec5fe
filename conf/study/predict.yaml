name: predict
saved: null  # the model file that study=fit wrote
