"""Reading what the autoscaler says, and what differs between its versions."""
