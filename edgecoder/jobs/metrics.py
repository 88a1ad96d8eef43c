"""Counts Prometheus metrics from the ledger entries that this process writes."""

from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from edgecoder.jobs.job import STATUSES, Entry, Job

_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        counter = partial(Counter, namespace="edgecoder", registry=registry)
        gauge = partial(Gauge, namespace="edgecoder", registry=registry)
        histogram = partial(Histogram, namespace="edgecoder", registry=registry, buckets=_SECONDS)
        self._finished = counter("jobs_finished", "Jobs that ended", ["kind", "status"])
        self._attempts = counter("attempts", "Candidates that were judged", ["outcome"])
        self._escalations = counter("escalations", "Times that a task turned to a larger model", ["reason"])
        self._tokens = counter("tokens", "Tokens read and generated", ["tier", "type"])
        self._sent = counter("sent_bytes", "Bytes of tasks that left this machine")
        self._requests = counter("requests", "Plain editor requests, our own and peers'", ["route", "outcome"])
        self._job_seconds = histogram("solve_seconds", "Time to solve one task")
        self._wait = histogram("first_token_seconds", "Time to a plain request's first token", ["route"])
        self._jobs = gauge("jobs", "Jobs in the ledger, apart from a batch's tasks", ["status"])
        self._load = gauge("load", "Jobs and requests that run or wait on this node's models")
        self._peers = gauge("peers", "Other members of the mesh", ["state"])
        self._writable = gauge("ledger_writable", "0 while writes to the ledger fail")

    def observe(self, entry: Entry, job: Job | None) -> None:
        data = entry.data
        if data.get("tokens") and data.get("source"):
            for kind in ("prompt", "completion"):
                self._tokens.labels(data["source"]["tier"], kind).inc(max(0, data["tokens"][f"{kind}_tokens"]))
        match entry.kind:
            case "finished" if job:
                self._finished.labels(job.kind, job.status).inc()
                if "seconds" in data:
                    self._job_seconds.observe(data["seconds"])
            case "attempted" | "reported":
                self._attempts.labels(data["attempt"]["outcome"]).inc()
            case "escalated":
                self._escalations.labels(data["reason"]).inc()
            case "sent":
                self._sent.inc(data["bytes"])
            case "traffic":
                outcome = data["outcome"] if data["outcome"] in ("ok", "cancelled") else "error"
                self._requests.labels(data["route"], outcome).inc()
                if data["wait"] is not None:
                    self._wait.labels(data["route"]).observe(data["wait"])

    def exposition(self, jobs: dict[str, int], load: int, online: list[bool], is_writable: bool) -> bytes:
        for status in STATUSES:
            self._jobs.labels(status).set(jobs.get(status, 0))
        self._load.set(load)
        self._peers.labels("online").set(online.count(True))
        self._peers.labels("offline").set(online.count(False))
        self._writable.set(is_writable)
        return generate_latest(self._registry)
