"""Teaching material: worked examples, experiments, diagnoses and the course."""
