"""Result rows to tables and figures."""
