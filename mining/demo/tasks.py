from mining.demo import monitor

PERIODIC = [monitor.feed]
