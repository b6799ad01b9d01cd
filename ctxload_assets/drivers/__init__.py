"""A plan in; one self-contained folder per load tool out. Scripts are real files, with the plan beside them."""
