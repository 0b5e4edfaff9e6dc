"""What every kind of study shares: its declaration, its runs and the frame of its report."""
