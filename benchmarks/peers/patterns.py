"""The prefixspan package on an event log's sequences: `patterns.py FILE.json SUPPORT LENGTH`."""

import json
import sys
import time
from pathlib import Path

from prefixspan import PrefixSpan

miner = PrefixSpan(json.loads(Path(sys.argv[1]).read_text()))
miner.maxlen = int(sys.argv[3])
before = time.process_time()
found = miner.frequent(int(sys.argv[2]))
seconds = time.process_time() - before
print(json.dumps({"seconds": seconds, "patterns": len(found), "support": sum(count for count, _ in found)}))
