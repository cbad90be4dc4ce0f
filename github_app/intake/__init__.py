"""From a signed webhook to an authorised act."""
