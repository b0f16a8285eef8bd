"""Runs SQL for the tests in this directory.

Usage: spark-submit driver.py SOCKET

The driver lives as long as the first connection to the Unix socket. Each later one is a Spark
session. A request is a line with a statement as a JSON string. The answer is a line with
{"types": [...], "rows": [[...]]} or {"error": "..."}. Values are cast to strings.
"""

import json
import socketserver
import sys
import threading

from pyspark.sql import SparkSession

SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    # The rest makes small tables cheap.
    "spark.default.parallelism": "1",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "1",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
}


def answer(spark: SparkSession, statement: str) -> dict[str, object]:
    try:
        result = spark.sql(statement)
        names = [f"c{i}" for i in range(len(result.columns))]
        casts = [f"CAST({name} AS STRING)" for name in names]
        rows = result.toDF(*names).selectExpr(*casts).collect() if names else []
        return {"types": [field.dataType.simpleString() for field in result.schema], "rows": rows}
    except Exception as error:
        return {"error": str(error)[:4000] or repr(error)}


class Session(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        spark = SparkSession.builder.getOrCreate().newSession()
        # Delta takes some settings from the thread's active session.
        spark._jvm.org.apache.spark.sql.SparkSession.setActiveSession(spark._jsparkSession)
        for line in self.rfile:
            self.wfile.write(json.dumps(answer(spark, json.loads(line))).encode() + b"\n")


def main() -> None:
    spark = SparkSession.builder.master("local[2]").config(map=SETTINGS).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    server = socketserver.ThreadingUnixStreamServer(sys.argv[1], Session)
    server.daemon_threads = True
    owner, _ = server.get_request()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    owner.recv(1)
    spark.stop()


if __name__ == "__main__":
    main()
