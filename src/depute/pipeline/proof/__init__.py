"""Proving a change by its tests: they must fail without the change, and notice when it is broken.

Start at `prover`. The *control run* runs the change's tests on the code as it was before. A *break* is a fault that is
put into the change on purpose. A *witness* is a test, or a whole command, that fails without the change and passes with
it. A test is *hollow* if it never looks at what the code does.
"""
