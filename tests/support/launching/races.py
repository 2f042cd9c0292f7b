"""Making another process's act fall at the worst moment for a driver."""

from depute.runtime import gates
from depute.runtime.driver import Driver


def approve_as_the_driver_parks():
    finish = Driver._finish

    def approve_and_finish(driver, *args):
        for gate in driver.journal.gates(driver.run, "open"):
            gates.record(driver.journal, driver.run, gate, gates.approval(gate))
        return finish(driver, *args)

    Driver._finish = approve_and_finish
