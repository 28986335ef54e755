return (read_detail(request.key, request.whole))
