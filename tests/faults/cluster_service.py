from queues.oada import Service

service = Service("doubler")


@service.on("double")
def double(job, context):
    return {"twice": 2 * job.config["number"]}
