"""The close of a month: its frozen rows, its workbook, and what has changed since."""
