"""Reports of a run or an evaluation: HTML page, figures, CSV and JSON files, and terminal tables."""
