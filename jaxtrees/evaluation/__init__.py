"""What studies are built from: training sets, ways to fit and score models, and error bars."""
