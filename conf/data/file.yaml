name: file
path: ???  # CSV, TSV, xlsx, Parquet, Feather or ARFF, also compressed
target: ???  # the column to predict
task: auto  # auto, classification or regression
drop: []  # columns to leave out
id: []  # columns that identify rows: no features, and copied into the predictions
categorical: []  # columns that hold levels, though they look like numbers or dates
sheet: null  # needed if a workbook has several, or a zip archive several files
header_row: null  # the row of the names; null finds it
columns: []  # the names, for a file that has none
quotes: null  # false if quotation marks are plain text
footer_rows: null  # rows to skip at the end, such as totals
# For these four, study=predict takes the default from the way that the training file was read.
decimal: default  # a point, unless the cells show decimal commas
thousands: default  # none
date_format: default  # such as %d/%m/%Y; dates that have only one reading need none
blanks: default  # what stands for a missing value; by default NA, N/A, NaN, NULL, ? and the like
n_train: null
n_test: null
