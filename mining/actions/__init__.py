"""Actions: what people do about a care problem or a signal, and whether it helped."""
