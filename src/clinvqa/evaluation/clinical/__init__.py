"""What a clinical paper reports: diagnostic figures, subgroups and operating points."""
