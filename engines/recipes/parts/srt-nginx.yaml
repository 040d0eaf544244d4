# nginx spreads the load over the front ends of an srt-slurm recipe that has several nodes.

inputs:
  has-nginx: false
  nginx-image: nginx:1.27.4
  affinity-header: ""

processes:
  nginx:
    when: has-nginx
    node: ${head-node}
    image: ${nginx-image}
    gpus: 0
    health-port: true
    command: [nginx, -e, stderr, -c, "${folder}/nginx.conf", -g, daemon off;]
    variables:
      # A request without the header goes to any front end.
      affinity-map: >-
        map $http_${affinity-header} $session { "" $request_id; default $http_${affinity-header}; }
    # Each request gets a new connection to its front end. On a kept one, the kernel's delayed
    # acknowledgement would make Dynamo hold a reply's first tokens for up to 40 ms.
    files:
      nginx.conf: |
        worker_processes auto;
        pid ${json(scratch + '/nginx.pid')};
        events { worker_connections 65535; multi_accept on; }
        http {
          access_log off;
          client_max_body_size 45m;
          # A body stays in memory. Otherwise a worker process, which may be nobody's, writes it to a file.
          client_body_buffer_size 45m;
          client_body_temp_path ${json(scratch + '/body')};
          proxy_temp_path ${json(scratch + '/proxy')};
          fastcgi_temp_path ${json(scratch + '/fastcgi')};
          uwsgi_temp_path ${json(scratch + '/uwsgi')};
          scgi_temp_path ${json(scratch + '/scgi')};
          keepalive_timeout 24h;
          ${if(affinity-header == '', '', affinity-map)}
          upstream frontends {
            ${if(affinity-header == '', '', 'hash $session consistent;')}
            server ${join(each-frontend.address, '; server ')};
          }
          server {
            listen ${nginx.address} backlog=4096;
            location / {
              proxy_pass http://frontends;
              proxy_http_version 1.1;
              proxy_buffering off;
              proxy_read_timeout 24h;
              proxy_send_timeout 24h;
            }
          }
        }

service:
  process: [nginx, frontend]
