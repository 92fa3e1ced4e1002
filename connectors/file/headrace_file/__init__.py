"""Reads and writes files on local disks, HDFS, S3 and SFTP."""

from headrace import Connector
from headrace_file.choice import AnyDestination, AnySource

connector = Connector(
    name="file",
    summary="Reads and writes text, Parquet and sequence files, locally or on HDFS, S3 and SFTP.",
    source=AnySource,
    destination=AnyDestination,
)
