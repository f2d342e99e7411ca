"""Plans for commands that read a table. `binder` resolves their field references; each other module plans one kind."""
