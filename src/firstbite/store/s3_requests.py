"""Sends requests to S3, tries again where that can help, and says what a failure means."""

import random
import time
from collections.abc import Callable, Sequence
from typing import Any

import boto3
import urllib3
from botocore import exceptions as aws
from botocore.config import Config

from firstbite.errors import AccessError, FirstbiteError, MissingError, UnreachableError, UsageError
from firstbite.forks import PerProcess

_TRIES = 5
# A reply to HEAD has no body, so its code is the bare status.
_EXPIRED = {"ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired", "400"}
_SPOILED_ON_THE_WAY = {"BadDigest", "IncompleteBody", "XAmzContentSHA256Mismatch", "OperationAborted"}
_BUSY = {"InternalError", "RequestTimeout", "ServiceUnavailable", "SlowDown"}
_BODY_FAILURES = (
    aws.FlexibleChecksumError,
    aws.IncompleteReadError,
    aws.ReadTimeoutError,
    aws.ResponseStreamingError,
    urllib3.exceptions.SSLError,
)


class Requests:
    """botocore retries timeouts, throttling and 5xx replies, as often as AWS_MAX_ATTEMPTS says. This does the rest."""

    def __init__(self) -> None:
        config = Config(retries={"mode": "standard"}, connect_timeout=5)
        self._client = PerProcess(lambda: boto3.Session().client("s3", config=config))

    def send[Reply](self, request: Callable[[Any], Reply], cannot: str) -> Reply:
        """`request` takes boto3's client, and must be safe to repeat. `cannot` opens the message of a failure."""
        tries = 0
        while True:
            try:
                return request(self._client.get())
            except (aws.ClientError, aws.BotoCoreError, *_BODY_FAILURES) as error:
                if _code(error) in _EXPIRED:
                    self._client.reset()  # A new session reads the keys again, from wherever they are renewed.
                if (tries := tries + 1) == _TRIES or not _is_ours_to_retry(error):
                    raise _explained(error, cannot) from error
            time.sleep(random.uniform(0, 0.1 * 2**tries))


def failed_keys_error(failed: Sequence[dict[str, str]]) -> Exception:
    """For the keys that a batch of deletes left. One that cannot pass speaks for all."""
    worst = min(failed, key=lambda error: error["Code"] in _BUSY)
    error: Exception = aws.ClientError({"Error": worst, "ResponseMetadata": {"HTTPStatusCode": 200}}, "DeleteObjects")
    return error


def status(error: Any) -> int:
    return int(error.response["ResponseMetadata"]["HTTPStatusCode"])


def _code(error: Exception) -> str | None:
    return error.response["Error"].get("Code") if isinstance(error, aws.ClientError) else None


def _is_ours_to_retry(error: Exception) -> bool:
    """botocore's retries end with the reply's headers, so they cover neither its body nor the keys that it lists."""
    code = _code(error)
    is_about_one_key = code in _BUSY and status(error) == 200
    return isinstance(error, _BODY_FAILURES) or is_about_one_key or code in _EXPIRED | _SPOILED_ON_THE_WAY


def _explained(error: Exception, cannot: str) -> FirstbiteError:
    if isinstance(error, (aws.ConnectionError, aws.HTTPClientError, *_BODY_FAILURES)):
        return UnreachableError(f"{cannot}: {error}. Check AWS_ENDPOINT_URL, or try again later.")
    if not isinstance(error, aws.ClientError):
        return UsageError(f"{cannot}: {error}. Check the URL, and AWS's keys or profile.")
    code = _code(error)
    if code == "NoSuchBucket":
        return UsageError(f"{cannot}: there is no such bucket. Check its name, or create it.")
    if code in ("NoSuchKey", "404") and error.operation_name in ("GetObject", "HeadObject"):
        return MissingError(f"{cannot}: {code}. Check its path.")
    if code in _EXPIRED:
        return UnreachableError(f"{cannot}: the server answers {code}. Renew AWS's session token, and try again.")
    if status(error) == 412:
        return UnreachableError(f"{cannot}: it was replaced while being read. Try again.")
    if status(error) >= 500 or status(error) in (408, 429) or code in _BUSY | _SPOILED_ON_THE_WAY:
        return UnreachableError(f"{cannot}: the server answers {code}. Try again later.")
    return AccessError(f"{cannot}: {code}. Check its path and permissions.")
