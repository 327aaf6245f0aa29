"""Terminal tables, figures and the HTML page. They read a ResultTables and nothing else."""
