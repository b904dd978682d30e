"""Words and draws results: tables, pages and plots. It measures nothing."""
