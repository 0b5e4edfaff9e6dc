"""When steps first happen, and where the time of a stay goes. These read events, and need no pathway."""
