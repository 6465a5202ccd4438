"""What users pass in: arrays, labels and named columns, and the errors that name their faults."""
