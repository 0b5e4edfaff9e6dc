"""statsmodels' conditional logistic regression: `patterns_statsmodels.py FILE.json`.

The file has a table for each model, with two rows a pair: the later window, then the earlier.
"""

import json
import sys
from pathlib import Path

import numpy as np
from statsmodels.discrete.conditional_models import ConditionalLogit

fits = []
for table in map(np.array, json.loads(Path(sys.argv[1]).read_text())):
    rows = np.flatnonzero(np.repeat((table[::2] != table[1::2]).any(axis=1), 2))
    fit = ConditionalLogit(1 - rows % 2, table[rows], groups=rows // 2).fit(method="newton", disp=False)
    fits.append({"coefficients": fit.params.tolist(), "errors": fit.bse.tolist()})
print(json.dumps(fits))
