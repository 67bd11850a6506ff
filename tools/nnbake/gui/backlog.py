"""The uploads that have yet to run, in the order in which they came."""

from nnbake.common.errors import BadInput
from nnbake.gui.job import Job
from nnbake.gui.messages import explain
from nnbake.gui.network import Network

MAX_JOBS = 20


class Backlog:
    def __init__(self) -> None:
        self.jobs: list[Job] = []  # The first is under way.

    def add(self, job: Job) -> None:
        """Queue a job, and start it if it is the only one. If its files are refused then, the error needs no note."""
        if len(self.jobs) >= MAX_JOBS:
            job.close()
            raise BadInput(f"{MAX_JOBS} uploads are waiting for the board: send {job.name} again when some have run")
        self.jobs.append(job)
        if len(self.jobs) == 1:
            self.step(just_sent=True)

    def step(self, just_sent: bool = False) -> None:
        if not self.jobs:
            return
        job = self.jobs[0]
        try:
            if job.step():
                return
        except Exception as error:
            if job.done or not just_sent:
                job.note_unfinished(explain(error))
            self._drop(job)
            raise
        self._drop(job)

    def stop(self, reason: str, network: Network | None = None) -> None:
        """Give up one network's jobs, or all."""
        for job in [job for job in self.jobs if network in (None, job.network)]:
            job.note_unfinished(reason)
            self._drop(job)

    def holds(self, network: Network) -> bool:
        return any(job.network is network for job in self.jobs)

    def _drop(self, job: Job) -> None:
        self.jobs.remove(job)
        job.close()
