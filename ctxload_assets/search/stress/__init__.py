"""The worst workload mixes, by the model-based loop of Barna and Litoiu."""
