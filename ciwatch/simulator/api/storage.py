"""Logs and artifacts: the API's redirects, and the storage host that their signed links lead to."""

import hashlib
import re
from collections.abc import Iterator
from urllib.parse import quote

from ciwatch.simulator.api.actions import find_artifact
from ciwatch.simulator.api.call import Call
from ciwatch.simulator.artifacts import zipped
from ciwatch.simulator.logs import job_log
from ciwatch.simulator.messages import HttpResponse, RefusalError, Stream
from ciwatch.simulator.scene import SimulatedJob

BLOB_PATH = re.compile(r"/blobs/(logs|runs|artifacts)/(\d+)(?:/(\d+))?(?:\.txt|\.zip)?")
_LINK_SECONDS = 60


def _signature(path: str, expiry: str) -> str:
    return hashlib.sha256(f"{path} {expiry}".encode()).hexdigest()


def _redirect(call: Call, path: str) -> HttpResponse:
    call.timeline.never_cache()
    expiry = call.timeline.stamp(call.timeline.now + _LINK_SECONDS)
    link = f"{call.request.storage_origin}{path}?se={quote(expiry)}&sp=r&sig={_signature(path, expiry)}"
    link += f"&scene={call.scene.id}"
    return HttpResponse(302, {"location": link})


def _require_token(call: Call) -> None:
    if call.token is None:
        raise RefusalError(403, "Must have admin rights to Repository.")


def job_log_link(call: Call, job_id: str) -> HttpResponse:
    _require_token(call)
    if call.job(job_id).log_state == "expired":
        raise RefusalError(410, "Gone")
    return _redirect(call, f"/blobs/logs/{job_id}.txt")


def run_log_link(call: Call, run_id: str, number: str | None) -> HttpResponse:
    _require_token(call)
    attempt = call.attempt(run_id, number)
    if attempt.status_at(call.timeline) != "completed":
        raise RefusalError
    return _redirect(call, f"/blobs/runs/{run_id}/{attempt.number}.zip")


def artifact_link(call: Call, artifact_id: str) -> HttpResponse:
    if call.token is None:
        raise RefusalError(401, "Requires authentication")
    _, artifact = find_artifact(call, artifact_id)
    if artifact.expired:
        raise RefusalError(410, "Artifact has expired")
    return _redirect(call, f"/blobs/artifacts/{artifact_id}{'.zip' if artifact.content is None else ''}")


def _error(status: int, code: str, message: str) -> HttpResponse:
    body = f'<?xml version="1.0"?><Error><Code>{code}</Code><Message>{message}</Message></Error>'
    return HttpResponse(status, {"content-type": "application/xml"}, body.encode())


def _has_log(call: Call, job: SimulatedJob) -> bool:
    written = job.ran and job.log_state == "kept" and not job.carried_from
    return (
        written
        and job.status_at(call.timeline) == "completed"
        and call.timeline.reached(job.end + job.log_delay)
    )


def _content(call: Call, kind: str, key: str, number: str | None) -> HttpResponse:
    if kind == "logs":
        job = call.job(key)
        if not _has_log(call, job):
            raise RefusalError
        return HttpResponse(200, {"content-type": "text/plain"}, job_log(job, call.timeline))
    if kind == "runs":
        jobs = [job for job in call.attempt(key, number).jobs_at(call.timeline) if _has_log(call, job)]
        files = {}
        for index, job in enumerate(jobs):
            name = re.sub("[/:]", "", job.name)[:90]
            files[f"{index}_{name}.txt"] = HttpResponse(200, body=job_log(job, call.timeline)).read()
        return HttpResponse(200, {"content-type": "application/zip"}, zipped(files))
    _, artifact = find_artifact(call, key)
    is_zip = artifact.content is None
    name = quote(artifact.name + (".zip" if is_zip else ""), safe="")
    headers = {
        "content-type": artifact.content_type or ("zip" if is_zip else "application/octet-stream"),
        "content-disposition": f"attachment; filename=\"{name}\"; filename*=UTF-8''{name}",
        "accept-ranges": "bytes",
    }
    return HttpResponse(200, headers, artifact.body())


def _ranged(whole: HttpResponse, wanted: str) -> HttpResponse:
    """Return the part of the response that a Range header asks for. `bytes=-n` is not understood."""
    match, size = re.fullmatch(r"bytes=(\d+)-(\d*)", wanted), whole.size
    if not match or size is None:
        return whole
    first, stop = int(match[1]), min(int(match[2] or size) + 1, size)
    if first >= stop:
        return _error(
            416, "InvalidRange", "The range specified is invalid for the current size of the resource."
        )

    def chunks() -> Iterator[bytes]:
        offset = 0
        for chunk in whole.chunks():
            yield chunk[max(first - offset, 0) : stop - offset]
            offset += len(chunk)
            if offset >= stop:
                return

    headers = {**whole.headers, "content-range": f"bytes {first}-{stop - 1}/{size}"}
    return HttpResponse(206, headers, Stream(chunks, stop - first))


def blob(call: Call, kind: str, key: str, number: str | None) -> HttpResponse:
    """Serve a log or an artifact as the storage host does: to a valid link, and only without a token."""
    request, expiry = call.request, call.query.get("se", "")
    if "authorization" in request.headers:
        return _error(401, "InvalidAuthenticationInfo", "Server failed to authenticate the request.")
    has_expired = expiry < call.timeline.stamp(call.timeline.now)
    if has_expired or call.query.get("sig") != _signature(request.path, expiry):
        return _error(403, "AuthenticationFailed", "Signature not valid in the specified time frame.")
    try:
        return _ranged(_content(call, kind, key, number), request.headers.get("range", ""))
    except RefusalError:
        return _error(404, "BlobNotFound", "The specified blob does not exist.")
