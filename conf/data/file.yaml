name: file
path: ???  # CSV, TSV, Parquet or xlsx
target: ???  # the column to predict
task: auto  # auto, classification or regression
drop: []  # columns to leave out, such as identifiers
categorical: []  # columns that hold levels, though they look like numbers or dates
sheet: null  # needed if a workbook has several
header_row: 1  # rows above it are skipped
footer_rows: null  # rows to skip at the end, such as totals
# For these four, study=predict takes the default from the way that the training file was read.
decimal: default  # a point
thousands: default  # none
date_format: default  # such as %d/%m/%Y; dates that start with their year need none
blanks: default  # what stands for a missing value; by default NA, N/A, NaN, NULL, ? and the like
n_train: null
n_test: null
