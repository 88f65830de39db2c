"""`python -m glmreport`."""

from glmreport.cli import main

raise SystemExit(main())
