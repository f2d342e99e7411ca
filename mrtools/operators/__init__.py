"""What a plan does to batches of records. The filters, mr-run's tasks and the library share each operator."""
