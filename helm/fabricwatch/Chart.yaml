apiVersion: v2
name: fabricwatch
description: Tells a fabric fault from an application bug on InfiniBand and RoCE clusters
type: application
version: 0.2.0
appVersion: 0.1.0
