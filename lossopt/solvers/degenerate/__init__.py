"""Tables that do not determine one finite fit: how each kind is found, and what is done."""
