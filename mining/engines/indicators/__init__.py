"""Quality indicators: what each case contributes, by period, on a control chart."""
