"""Terminal tables, figures and the HTML page. They read a Record and nothing else."""
