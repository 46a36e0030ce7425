"""The jobs that join several methods. Python, the MRML logic and the command line all call these."""
