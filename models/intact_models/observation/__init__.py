"""Who is observed, and outcomes that are corrected for it. The forest and the report read them."""
